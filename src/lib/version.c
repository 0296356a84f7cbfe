/* The version of the library that is loaded. */
#include <rtally.h>

const char *rtally_version(void)
{
	return RTALLY_VERSION;
}
