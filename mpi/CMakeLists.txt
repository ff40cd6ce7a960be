# A module, so that the programs start without MPI and need none where it is not used.
add_library(gradwire-mpi MODULE mpi_ranks.cpp)
target_link_libraries(gradwire-mpi PRIVATE gradwire_headers gradwire_version MPI::MPI_CXX)
target_link_options(gradwire-mpi PRIVATE "LINKER:--no-undefined")
set_target_properties(gradwire-mpi PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/gradwire"
    CXX_VISIBILITY_PRESET hidden)
