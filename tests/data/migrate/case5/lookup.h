#ifndef LOOKUP_H
#define LOOKUP_H

typedef texture<float, 1, cudaReadModeElementType> Table;

Table& table_of_library();
void scale_table(float* out, int count, float factor);

#endif
