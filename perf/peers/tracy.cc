/* Prints Tracy's nanoseconds an event (half a zone), with a connection draining it over loopback.
 * Tracy listens on every interface and broadcasts, so run this only through perf/peers/run. */
#if __has_include(<tracy/Tracy.hpp>)
#include <arpa/inet.h>
#include <atomic>
#include <common/TracyProtocol.hpp>
#include <cstdio>
#include <thread>
#include <tracy/Tracy.hpp>
#include <unistd.h>

#include "burst.h"

static std::atomic<uint64_t> drained_bytes;

static int connect_to_client()
{
    sockaddr_in address = {AF_INET, htons(8086), {htonl(INADDR_LOOPBACK)}, {}};
    for (int attempt = 0; attempt < 500; attempt++, usleep(10000)) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(fd, reinterpret_cast<sockaddr *>(&address), sizeof address) == 0)
            return fd;
        close(fd);
    }
    return -1;
}

static void drain(int fd)
{
    static char buffer[1 << 20];
    for (ssize_t length; (length = read(fd, buffer, sizeof buffer)) > 0;)
        drained_bytes += static_cast<uint64_t>(length);
}

int main()
{
    int fd = connect_to_client();
    uint32_t version = tracy::ProtocolVersion;
    if (write(fd, "TracyPrf", 8) != 8 || write(fd, &version, sizeof version) != sizeof version)
        return 1;
    std::thread(drain, fd).detach();
    for (int attempt = 0; attempt < 500 && !TracyIsConnected; attempt++)
        usleep(10000);
    double cost_ns =
        burst::ns_per_event([](uint64_t) { ZoneScopedN("poll"); }, [] { usleep(15000); });
    std::printf("%f\n", cost_ns);
    std::fflush(stdout);
    _exit(TracyIsConnected && drained_bytes > burst::ALL_EVENTS / 100 ? 0 : 1);
}
#endif
