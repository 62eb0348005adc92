/* Fuzzes the Chrome JSON reader, with the gzip and UTF-16 layers below it. */
#include "fuzz/import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* The other formats have targets of their own. */
    return size && (data[0] == 'T' || data[0] == 0x89) ? -1 : fuzz_import(data, size);
}
