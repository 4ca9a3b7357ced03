/* Linked into every test program, to make Criterion and ThreadSanitizer work together. */
#ifndef __has_feature
#define __has_feature(feature) 0
#endif

#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the runtime's name */
const char *__tsan_default_options(void)
{
    /* Criterion takes a test's verdict before its process exits, so a race must end it at once.
     * The fork tests start threads in the child. */
    return "halt_on_error=1:die_after_fork=0";
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#ifdef __x86_64__
/*
 * Criterion's sandbox maps its arenas at 0x2000'0000'0000 + (rand_r() << 24), and gives up after
 * a few tries. ThreadSanitizer owns nearly all of that range, so steer it to 0x5500'0000'0000,
 * which is left to the program. Test programs must therefore not use rand_r themselves.
 */
int rand_r(unsigned *seed)
{
    return 0x350000 + (int)((*seed += 0x101) & 0x3fff);
}
#endif

#else
typedef int no_sanitizer_needs_help; /* C forbids an empty file */
#endif
