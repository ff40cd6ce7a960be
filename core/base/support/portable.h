#pragma once

// GRADWIRE_PORTABLE marks what GPU kernels may call too. Such code takes its standard library from `portable::`,
// because nvcc cannot call the host's on a device.
#ifdef __CUDACC__
#include <cuda/std/array>
#include <cuda/std/bit>
#include <cuda/std/cmath>
#include <cuda/std/limits>

#define GRADWIRE_PORTABLE __host__ __device__
namespace gradwire {
namespace portable = ::cuda::std;
}
#else
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#define GRADWIRE_PORTABLE
namespace gradwire {
namespace portable = ::std;
}
#endif
