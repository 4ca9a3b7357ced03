/* Text that people typed into a settings file. */
#ifndef AKL_COMMAND_TEXT_H
#define AKL_COMMAND_TEXT_H

#include <string.h>

#define AKL_BLANKS " \t"

/** Cut the blanks off the end, and return what follows those at the start. */
static inline char *akl_strip(char *text)
{
    size_t size = strlen(text);
    while (size > 0 && strchr(AKL_BLANKS, text[size - 1]))
        text[--size] = '\0';
    return text + strspn(text, AKL_BLANKS);
}

#endif
