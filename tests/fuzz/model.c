/* Hooks in any order, through the model and `why`. */
#include "model/wild.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_wild(data, size);
    return 0;
}
