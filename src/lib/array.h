/* For the library and the command, which share no header with the NIC's insides. */
#pragma once

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
