#pragma once

#include <kjit/basics.h>
#include <kjit/gnu.h>
