ingot_library(ingot_mpi_api SOURCES mpi.cpp PUBLIC PkgConfig::MPI)
ingot_shared_library(ingot_mpi API ingot_mpi_api LINK PkgConfig::MPI)
