/* Fuzzes the dial9 reader. */
#include <string.h>

#include "fuzz/import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return size < 5 || memcmp(data, "TRC", 4) != 0 ? -1 : fuzz_import(data, size);
}
