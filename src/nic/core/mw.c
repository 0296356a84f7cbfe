/* Memory windows. Work requests bind them, so the core never learns to what. */
#include "nic/core/mw.h"

#include <errno.h>
#include <stdlib.h>

#include "nic/util/log.h"

static void stop(struct object *object)
{
	object->context->ops->dealloc_mw(container_of(object, struct mw, object));
}

static void release(struct object *object)
{
	object_unuse(&container_of(object, struct mw, object)->pd->object);
}

static const struct object_type mw_type = {
	.id = UVERBS_OBJECT_MW,
	.stop = stop,
	.release = release,
};

int mw_alloc(struct pd *pd, enum ibv_mw_type type, const struct udata *udata, struct mw **result)
{
	struct context *context = pd->object.context;
	struct mw *mw;
	int error;

	if (type != IBV_MW_TYPE_1 && type != IBV_MW_TYPE_2)
		return nic_refuse(EINVAL, "there is no window of type %d", type);
	mw = object_alloc(context, &mw_type, context->ops->mw_size);
	if (!mw)
		return ENOMEM;
	mw->pd = pd;
	mw->type = type;
	error = context->ops->alloc_mw(mw, udata);
	if (error) {
		free(mw);
		return error;
	}
	object_use(&pd->object);
	object_publish(&mw->object);
	*result = mw;
	return 0;
}
