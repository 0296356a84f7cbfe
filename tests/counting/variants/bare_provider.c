/* Preloaded, makes every provider one that has no counters: their op is NULL. */
#include <dlfcn.h>

#include <infiniband/verbs.h>

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *(*next)(struct ibv_device *) = dlsym(RTLD_NEXT, "ibv_open_device");
	struct ibv_context *context = next(device);

	if (context)
		verbs_get_ctx(context)->create_counters = NULL;
	return context;
}
