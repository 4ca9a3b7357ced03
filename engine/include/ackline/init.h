/* What every struct's initialiser macro is made of. */
#ifndef ACKLINE_INIT_H
#define ACKLINE_INIT_H

#include <stddef.h>

/* A field that is left out means "the default", but in C++ -Wextra warns of each. GCC takes no
 * pragma inside an expression, and is silent if the braces come from a system header. */
#ifndef __cplusplus
#define ACKLINE_INIT(type, ...) {.struct_size = sizeof(type), __VA_ARGS__}
#elif defined(__clang__)
/* clang-format off */
#define ACKLINE_INIT(type, ...)                                                                    \
    _Pragma("clang diagnostic push")                                                               \
    _Pragma("clang diagnostic ignored \"-Wmissing-field-initializers\"")                           \
    type{.struct_size = sizeof(type), __VA_ARGS__}                                                 \
    _Pragma("clang diagnostic pop")
#else
#pragma GCC system_header
#define ACKLINE_INIT(type, ...) type{.struct_size = sizeof(type), __VA_ARGS__}
/* clang-format on */
#endif

#endif
