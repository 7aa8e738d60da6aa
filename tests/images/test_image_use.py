from datetime import UTC, datetime, timedelta

from gpuyard.agent.edges import Container
from gpuyard.agent.images.use import ImageUse
from gpuyard.protocol.facts import ImageFacts


def test_an_images_own_date_is_never_taken_for_a_use(tmp_path):
    began = datetime.now(UTC)
    long_ago = began - timedelta(days=400)
    found, run, new = (ImageFacts(id=f"sha256:{digit}", created_at=long_ago) for digit in "abc")
    exited = Container(id="1", name="x", image="x", image_id=run.id, state="exited", ended_at=long_ago)
    use = ImageUse(tmp_path)
    use.observe([found, run], [exited], {}, [])
    use.observe([found, run, new], [], {}, [])
    stamps = [image.last_used_at for image in use.stamped([found, run, new])]
    assert stamps[:2] == [None, long_ago]
    assert min(stamps[2], use.idle_since(found.id)) >= began
