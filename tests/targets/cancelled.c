/* A thread that holds a mutex ends inside doomed(), on "cancel" or "exit". Also valid as C++. */
#include "target.h"

#include <pthread.h>
#include <semaphore.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t inside;

PROBED void doomed(bool exit_by_itself)
{
    sem_post(&inside);
    if (exit_by_itself)
        pthread_exit(NULL);
    pause();
    KEEP(0);
}

static void unlock(void *locked)
{
    pthread_mutex_unlock((pthread_mutex_t *)locked);
}

static void *hold_mutex(void *exit_by_itself)
{
    pthread_mutex_lock(&mutex);
    pthread_cleanup_push(unlock, &mutex);
    doomed(*(bool *)exit_by_itself);
    pthread_cleanup_pop(0);
    return NULL;
}

int main(void)
{
    sem_init(&inside, 0, 0);
    for (const char *line = target_next(); line; line = target_next()) {
        bool exit_by_itself = target_asks(line, "exit");
        pthread_t thread;

        MUST(pthread_create(&thread, NULL, hold_mutex, &exit_by_itself) == 0);
        sem_wait(&inside);
        if (!exit_by_itself)
            pthread_cancel(thread);
        pthread_join(thread, NULL);
        target_tell("unlocked", pthread_mutex_trylock(&mutex) == 0);
        pthread_mutex_unlock(&mutex);
    }
    return 0;
}
