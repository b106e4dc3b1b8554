"""`validate --kubernetes --container`, on the mock API server."""

import json
from contextlib import closing

from kubernetes_mock import Api, node


def test_container_flag_replaces_missing_kubernetes_image(linerate, tmp_path):
    config = {
        "test_configurations": {"c": {"is_gtest": False, "tests": [{"name": "t", "binary": "x"}]}},
        "validation": {"stages": [{"name": "single", "scope": "node", "config": "c"}]},
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    with closing(Api()) as api:
        for name in ("node1", "node2"):
            api.put("nodes", node(name))
        flags = ["-c", "config.json", "--relative", "--container", "example.com/tests:2"]
        linerate("validate", "--kubernetes", *flags, env=api.env)
        pods = [job["spec"]["template"]["spec"] for job in api.created("jobs")]
    assert {pod["containers"][0]["image"] for pod in pods} == {"example.com/tests:2"}
