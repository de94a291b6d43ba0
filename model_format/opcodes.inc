// The instructions of a fused program, as INGOT_OPCODE(name, value, registers read). C++ and GLSL both include this
// table. The values are part of the file format.
//
// A register is 32 bits, and holds an f32 or an i32 as the instruction says. A condition is the i32 0 or 1. An i64 is
// two registers, low and high, loaded and stored through two i32 views.

// These name a constant or a view in `operand`. Outside a view's guards, reading gives 0 and writing does nothing.
INGOT_OPCODE(constant, 1, 0)
INGOT_OPCODE(coordinate, 2, 0)    // the view's address itself, as an i32
INGOT_OPCODE(load, 3, 0)          // widens to f32 or i32
INGOT_OPCODE(load_indexed, 4, 1)  // an index outside [0, index_limit) gives 0, and fails the run
INGOT_OPCODE(store, 5, 1)         // rounds a float to nearest even, and truncates an integer

// Over the reduced axes, in f32. Later phases can read the result.
INGOT_OPCODE(reduce_sum, 8, 1)
INGOT_OPCODE(reduce_max, 9, 1)  // keeps NaN; -infinity over nothing

// From here on, pure functions of their registers.
INGOT_OPCODE(select, 16, 3)  // a != 0 ? b : c

INGOT_OPCODE(add, 17, 2)
INGOT_OPCODE(subtract, 18, 2)
INGOT_OPCODE(multiply, 19, 2)
INGOT_OPCODE(divide, 20, 2)
INGOT_OPCODE(maximum, 21, 2)  // keeps NaN
INGOT_OPCODE(minimum, 22, 2)  // keeps NaN
INGOT_OPCODE(less, 23, 2)
INGOT_OPCODE(equal, 24, 2)
INGOT_OPCODE(negate, 25, 1)
INGOT_OPCODE(absolute, 26, 1)
INGOT_OPCODE(floor, 27, 1)
INGOT_OPCODE(nearest, 28, 1)  // the nearest whole number; of two, the even one
INGOT_OPCODE(sqrt, 29, 1)
INGOT_OPCODE(rsqrt, 30, 1)
INGOT_OPCODE(exp, 31, 1)
INGOT_OPCODE(log, 32, 1)
INGOT_OPCODE(log1p, 33, 1)
INGOT_OPCODE(sigmoid, 34, 1)
INGOT_OPCODE(tanh, 35, 1)
INGOT_OPCODE(erf, 36, 1)
INGOT_OPCODE(sin, 37, 1)
INGOT_OPCODE(cos, 38, 1)
INGOT_OPCODE(atan, 39, 1)

// On i32. Results wrap.
INGOT_OPCODE(add_int, 48, 2)
INGOT_OPCODE(subtract_int, 49, 2)
INGOT_OPCODE(multiply_int, 50, 2)
INGOT_OPCODE(multiply_high, 51, 2)  // the high half of the unsigned product
INGOT_OPCODE(divide_int, 52, 2)     // rounds towards 0; 0 if b is
INGOT_OPCODE(less_int, 53, 2)
INGOT_OPCODE(less_unsigned, 54, 2)
INGOT_OPCODE(equal_int, 55, 2)
INGOT_OPCODE(bit_and, 56, 2)
INGOT_OPCODE(bit_or, 57, 2)
INGOT_OPCODE(bit_xor, 58, 2)

INGOT_OPCODE(int_to_float, 64, 1)
INGOT_OPCODE(wide_to_float, 65, 2)  // from the i64 (a, b)
INGOT_OPCODE(wide_to_int, 66, 2)    // from the i64 (a, b); saturates
INGOT_OPCODE(float_to_low, 67, 1)   // the halves of the i64 nearer to 0; it saturates, and NaN gives 0
INGOT_OPCODE(float_to_high, 68, 1)
INGOT_OPCODE(round_f16, 69, 1)
INGOT_OPCODE(round_bf16, 70, 1)
