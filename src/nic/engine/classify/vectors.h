/* Which vector instructions to use, beyond those that every processor of its kind has. */
#pragma once

enum vectors {
	VECTORS_PORTABLE,
	VECTORS_AVX2,
	VECTORS_AVX512,
};

/* The widest that suits this processor. It can run all the narrower ones too. */
static inline enum vectors best_vectors(void)
{
#ifdef __x86_64__
	if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2"))
		return VECTORS_PORTABLE;
	/* Processors from before VBMI2 slow their clock for 512-bit instructions. */
	return __builtin_cpu_supports("avx512vbmi2") ? VECTORS_AVX512 : VECTORS_AVX2;
#else
	return VECTORS_PORTABLE;
#endif
}
