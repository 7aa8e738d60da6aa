from ipaddress import IPv4Network
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from gpuyard.hub.settings.section import Section


def _network(text: str) -> str:
    try:
        return str(IPv4Network(text.strip()))
    except ValueError as error:
        raise ValueError(f"must be an IPv4 address or a network, such as 10.20.0.0/16 ({error})") from error


class NetworkSettings(Section):
    name = "network"

    reachable: list[Annotated[str, StringConstraints(max_length=40), AfterValidator(_network)]] = Field(
        default=[],
        max_length=100,
        description="Private addresses and networks that containers may reach, such as a package mirror.",
    )
