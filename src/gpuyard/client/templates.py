"""Templates: containers that an admin has prepared."""

from gpuyard.client.connection import Connection, Record
from gpuyard.client.lookup import find


class Template(Record, frozen=True, kw_only=True):
    id: str
    name: str
    image: str
    description: str = ""
    command: tuple[str, ...] | None = None
    skip_entrypoint: bool = False
    env: dict[str, str]
    gpus: int = 1
    gpu_share: float | None = None
    port: int | None = None
    keep_prefix: bool = False
    kind: str | None = None


class Templates:
    """Wherever a template is asked for, its name, its id or a `Template` will do. `fields` are a Template's."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def get(self, template: Template | str) -> Template:
        text = template if isinstance(template, str) else template.id
        return find(
            "template", text, self.list(), lambda each: [each.name, *(each.name.replace(" ", c) for c in ("", "-"))]
        )

    def create(self, name: str, image: str, **fields: object) -> Template:
        return self._connection.create(Template, "/templates", {"name": name, "image": image, **fields})

    def change(self, template: Template | str, **fields: object) -> Template:
        """What is not given stays, and None gives a field its default."""
        values = self.get(template).raw | fields
        return self._connection.parse(
            Template, self._connection.request("PUT", f"/templates/{values.pop('id')}", values)
        )

    def delete(self, template: Template | str) -> None:
        self._connection.request("DELETE", f"/templates/{self.get(template).id}")

    def list(self) -> list[Template]:
        return list(self._connection.pages(Template, "/templates"))
