#include "nic/util/mapping_observer.h"

const struct mapping_observer *_Atomic mapping_observer;
