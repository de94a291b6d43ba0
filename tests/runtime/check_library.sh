#!/usr/bin/env bash
# Checks one promise about the library that ships on a board.
#
#   check_library.sh size|whole_size|exports|needs LIBRARY
set -euo pipefail
export LC_ALL=C
library=$2

# only PATTERN NAMES: there are some names, and each matches.
only() {
  [[ -n $2 ]] && ! grep -vE "$1" <<<"$2"
}

case $1 in
  size | whole_size)
    stripped=$(mktemp)
    trap 'rm -f "$stripped"' EXIT
    strip -o "$stripped" "$library"
    bytes=$(stat -c %s "$stripped")
    gpu_bytes=$(size -A -d "$stripped" | awk '$1 == ".gpu_code" {bytes = $2} END {print bytes + 0}')
    echo "Stripped, it has $bytes bytes, of which $gpu_bytes are CUDA and ROCm code."
    if [[ $1 == size ]]; then
      ((bytes - gpu_bytes <= 2000000))
    else
      ((bytes <= 6000000))
    fi
    ;;
  exports) only '^ingot_' "$(nm --dynamic --defined-only "$library" | awk '{print $3}')" ;;
  needs)
    only '^(lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|c\+\+|c\+\+abi)\.so|ld-linux)' \
      "$(readelf --dynamic "$library" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p')"
    ;;
  *) exit 2 ;;
esac
