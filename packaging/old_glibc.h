// libstdc++'s <atomic> was configured for a newer glibc, and refers to this function. The helpers never call it.
#include <pthread.h>

extern "C" int pthread_cond_clockwait(pthread_cond_t*, pthread_mutex_t*, clockid_t, const timespec*);
