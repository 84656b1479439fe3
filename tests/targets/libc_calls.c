/* Known calls of libc's allocator, files and locks. */
#include "target.h"

#include <fcntl.h>
#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *take_turn(void *unused)
{
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    return unused;
}

int main(void)
{
    while (target_next()) {
        for (int i = 0; i < 100; i++) {
            void *block = malloc(12345);
            KEEP(block);
            free(realloc(block, 23456));
        }
        int fd = open("/dev/null", O_WRONLY);
        for (int i = 0; i < 50; i++)
            MUST(write(fd, "twelve bytes", 12) == 12);
        close(fd);

        pthread_t thread;
        pthread_mutex_lock(&mutex);
        MUST(pthread_create(&thread, NULL, take_turn, NULL) == 0);
        /* glibc's lock word is 2 once there is a waiter. */
        while (__atomic_load_n(&mutex.__data.__lock, __ATOMIC_RELAXED) != 2)
            target_sleep(MS);
        target_tell("held_ns", target_sleep(20 * MS));
        pthread_mutex_unlock(&mutex);
        MUST(pthread_join(thread, NULL) == 0);
        target_tell("fd", fd);
        target_tell("mutex", (intptr_t)&mutex);
    }
}
