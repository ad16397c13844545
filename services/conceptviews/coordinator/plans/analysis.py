"""Plans."""


async def analyze_job(job, plan):
    raise NotImplementedError
