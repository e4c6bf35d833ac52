/* Stands in for CMSIS-Core, so that the kernels get each core's real SSAT and DSP instructions. */
#include <stdint.h>

#define __STATIC_FORCEINLINE static inline __attribute__((always_inline))
#define __STATIC_INLINE static inline
#define __ALIGNED(bytes) __attribute__((aligned(bytes)))
#define __WEAK
#define __CLZ __builtin_clz

#ifdef __ARM_FEATURE_SAT
#include <arm_acle.h>
#define __SSAT(value, bits) __ssat((int32_t)(value), bits)
#else
__STATIC_FORCEINLINE int32_t __SSAT(int32_t value, uint32_t bits)
{
    const int32_t top = (int32_t)((1UL << (bits - 1)) - 1);
    return value > top ? top : value < -top - 1 ? -top - 1 : value;
}
#endif

#ifdef __ARM_FEATURE_DSP
#define __SMLALD __smlald
#define __QADD __qadd
#define __QSUB __qsub
#define __SMUAD __smuad
#endif

#if !defined(__ARM_FEATURE_UNALIGNED)
/* The kernels read pairs with memcpy. Inline, it costs less than the C library's call. */
#define memcpy(to, from, size) \
    __builtin_memcpy(__builtin_assume_aligned(to, 2), __builtin_assume_aligned(from, 2), size)
#endif
