"""The slowest and the largest layers of a file in MIGraphX's cache, as a data frame.

    python cache_layers.py CACHE.mxr TRACE [MODEL.onnx]

TRACE is what rocprofv3 or `migraphx-driver perf` wrote of a run. A file without symbols needs its model.
"""

import sys

import mxray

cache, trace, *model = sys.argv[1:]
program = mxray.open(cache, *model)

times = program.profile(trace).scopes.to_pandas()
sizes = program.size().scopes.to_pandas()
scopes = times.merge(sizes, on="path").set_index("path")
layers = scopes[scopes.index.str.contains(r"\.\d+/[^/]+$")][["time_ns", "bytes"]]

print("Slowest", layers.nlargest(5, "time_ns"), "Largest", layers.nlargest(5, "bytes"), sep="\n\n")
