#pragma once

#include <kjit/implicit.h>

typedef struct ihipStream_t* hipStream_t;
