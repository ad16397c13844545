"""Plans."""


async def train_job(job, plan):
    raise NotImplementedError


async def ablate_job(job, plan):
    raise NotImplementedError
