// As in support case 2: no status is checked, so `count` keeps its uninitialized value, and the program crashes.
#include <signal.h>
#include <stdio.h>

int cuInit(unsigned flags);
int cuDeviceGetCount(int* count);

int main(void) {
  int count = -1881144128;
  setvbuf(stdout, NULL, _IONBF, 0);
  cuInit(0);
  cuDeviceGetCount(&count);
  printf("%d devices\n", count);
  return count < 0 ? raise(SIGBUS) : 0;
}
