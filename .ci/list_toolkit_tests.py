"""Prints the ID of each test function that pytest's JUnit report shows as skipped until scripts/fetch-toolkits runs."""

import sys
from xml.etree import ElementTree

test_ids = set()
for case in ElementTree.parse(sys.argv[1]).iter("testcase"):
    if any("fetch-toolkits" in skip.get("message", "") for skip in case.iter("skipped")):
        module_path = case.attrib["classname"].replace(".", "/") + ".py"
        function_name = case.attrib["name"].partition("[")[0]
        test_ids.add(f"{module_path}::{function_name}")
for test_id in sorted(test_ids):
    print(test_id)
