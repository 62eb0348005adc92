/* Preloaded, it makes the disk seem to stall: allocating file space waits while "stalled" exists.
 */
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((visibility("default"))) int fallocate(int fd, int mode, off_t offset, off_t length)
{
    while (offset > 0 && access("stalled", F_OK) == 0)
        usleep(2000);
    return (int)syscall(SYS_fallocate, fd, mode, offset, length);
}
