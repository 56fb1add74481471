#pragma once

#include <kjit/basics.h>
