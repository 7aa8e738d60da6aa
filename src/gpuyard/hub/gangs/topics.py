from gpuyard.hub.store.base import Topic

GANGS = Topic("gangs")  # a member has news
