"""The deployment files and their page agree with the command line. `make image` runs the image."""

import re

import kubernetes_validate
import pytest
import yaml

from sse_chaos.cli.serve import serve
from sse_chaos.profiles import parse_profile
from sse_chaos.server import Upstream
from tests.support.programs import ROOT

PAGE = (ROOT / "docs/deployment.md").read_text()
VARIABLES = {flag.opts[0]: flag.envvar for flag in serve.params}
OTHER_VARIABLES = {"SSE_CHAOS_URL", "SSE_CHAOS_IN_CONTAINER", "SSE_CHAOS_IMAGE"}
FILES = [
    "Dockerfile",
    "docker-compose.yml",
    "examples/compose/compose.yaml",
    "examples/github-actions/test.yml",
    "examples/kubernetes/job.yaml",
    "examples/kubernetes/pod.yaml",
]


def test_every_flag_has_the_variable_that_the_page_describes():
    assert "`--log-file` is `SSE_CHAOS_LOG_FILE`" in " ".join(PAGE.split())
    for flag, variable in VARIABLES.items():
        assert variable == "SSE_CHAOS_" + flag.removeprefix("--").upper().replace("-", "_")


@pytest.mark.parametrize("name", FILES)
def test_files_set_only_variables_that_exist(name):
    used = set(re.findall(r"SSE_CHAOS_\w+", (ROOT / name).read_text()))
    assert used
    assert used - OTHER_VARIABLES <= set(VARIABLES.values())


def test_compose_publishes_on_loopback_and_points_the_sidecar_at_the_app():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    ports = [port for service in services.values() for port in service["ports"]]
    assert ports == ["127.0.0.1:3000:3000", "127.0.0.1:8080:8080"]
    upstream = Upstream.parse(services["sidecar"]["environment"]["SSE_CHAOS_UPSTREAM"])
    assert upstream.authority == f"app:{services['app']['command'][-1]}"


def test_the_pods_profile_loads_and_is_mounted_where_the_sidecar_looks():
    config_map, pod = yaml.safe_load_all((ROOT / "examples/kubernetes/pod.yaml").read_text())
    [(file, text)] = config_map["data"].items()
    assert parse_profile(text.encode()).rules
    sidecar = pod["spec"]["containers"][1]
    path = f"{sidecar['volumeMounts'][0]['mountPath']}/{file}"
    assert {"name": "SSE_CHAOS_PROFILE", "value": path} in sidecar["env"]


@pytest.mark.parametrize("name", ["job.yaml", "pod.yaml"])
def test_manifests_fit_kubernetes_schemas(name):
    for resource in yaml.safe_load_all((ROOT / "examples/kubernetes" / name).read_text()):
        kubernetes_validate.validate(resource, "1.33", strict=True)
        with pytest.raises(kubernetes_validate.ValidationError):
            kubernetes_validate.validate(resource | {"spek": {}}, "1.33", strict=True)
