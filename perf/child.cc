/* Finds the files and programs that measurements use, and runs children for them.
 *
 * Linux starts a child's peak memory at its parent's, and keeps that across exec. So a child is
 * started by a launcher: a fresh, small copy of this program, which writes down what it cost. */
#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "harness.h"

namespace bench
{
namespace
{

enum { COST_FD = 3, NOT_FOUND = 127, SIGNALLED = 128 };

struct Cost {
    int wait_status;
    int64_t elapsed_ns;
    rusage usage;
};

double in_seconds(const timeval &time)
{
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
}

std::string read_to_end(int fd)
{
    std::string text;
    char block[65536];
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(read(fd, block, sizeof block))) > 0;)
        text.append(block, static_cast<size_t>(size));
    close(fd);
    return text;
}

} // namespace

int launch(char **words)
{
    fcntl(COST_FD, F_SETFD, FD_CLOEXEC);
    for (; words[1] && strchr(*words, '='); words++)
        putenv(*words);
    int64_t start_ns = now_ns();
    pid_t pid = fork();
    if (pid == 0) {
        execvp(*words, words);
        perror(*words);
        _exit(NOT_FOUND);
    }
    Cost cost = {};
    if (pid < 0 || wait4(pid, &cost.wait_status, 0, &cost.usage) < 0)
        return EXIT_FAILURE;
    cost.elapsed_ns = now_ns() - start_ns;
    return write(COST_FD, &cost, sizeof cost) == sizeof cost ? EXIT_SUCCESS : EXIT_FAILURE;
}

Child try_run(const std::vector<std::string> &words, const char *output_path)
{
    std::vector<const char *> argv = {"bench", LAUNCH_FLAG};
    for (const std::string &word : words)
        argv.push_back(word.c_str());
    argv.push_back(nullptr);

    int output[2], costs[2];
    if (pipe2(output, O_CLOEXEC) != 0 || pipe2(costs, O_CLOEXEC) != 0)
        fail("cannot make a pipe");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (output_path)
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output_path,
                                         O_WRONLY | O_CREAT | O_TRUNC, 0666);
    else
        posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, costs[1], COST_FD);
    pid_t pid;
    int error = posix_spawn(&pid, "/proc/self/exe", &actions, nullptr,
                            const_cast<char **>(argv.data()), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(output[1]);
    close(costs[1]);
    std::string printed = read_to_end(output[0]), bytes = read_to_end(costs[0]);
    check(error == 0 && waitpid(pid, nullptr, 0) == pid && bytes.size() == sizeof(Cost),
          "cannot launch %s", words[0].c_str());

    Cost cost;
    memcpy(&cost, bytes.data(), sizeof cost);
    return {WIFEXITED(cost.wait_status) ? WEXITSTATUS(cost.wait_status)
                                        : SIGNALLED + WTERMSIG(cost.wait_status),
            static_cast<double>(cost.elapsed_ns) / 1e9,
            in_seconds(cost.usage.ru_utime) + in_seconds(cost.usage.ru_stime),
            static_cast<double>(cost.usage.ru_maxrss) / 1024, printed};
}

Child run(const std::vector<std::string> &words, const char *output_path)
{
    Child child = try_run(words, output_path);
    std::string line;
    for (const std::string &word : words)
        line += word + " ";
    check(child.status == 0, "%sgave status %d", line.c_str(), child.status);
    return child;
}

std::string built(const std::string &path)
{
    return BB_BUILD_DIR "/" + path;
}

std::string source(const std::string &path)
{
    return BB_SOURCE_DIR "/" + path;
}

std::string command()
{
    return built("tools/bobbin");
}

std::string trace(const std::string &path)
{
    const char *folder = getenv("BOBBIN_TEST_TRACES");
    std::string whole = (folder ? folder : source("../shared/traces")) + "/" + path;
    if (access(whole.c_str(), R_OK) != 0)
        skip("BOBBIN_TEST_TRACES names no folder that holds %s", path.c_str());
    return whole;
}

std::string program(const std::string &name)
{
    Child found = try_run({"sh", "-c", "command -v \"$0\"", name});
    if (found.status != 0)
        skip("%s is not installed", name.c_str());
    return found.output.substr(0, found.output.find('\n'));
}

uint64_t file_size(const std::string &path)
{
    struct stat status = {};
    check(stat(path.c_str(), &status) == 0, "%s is missing", path.c_str());
    return static_cast<uint64_t>(status.st_size);
}

} // namespace bench
