"""Build a policy from numpy arrays, look at it, and export it."""

import numpy as np

import export_policy as ep

coefficients = np.zeros((1, 2, 4))  # [output][degree in angle][degree in rate]
coefficients[0, 1, 0] = -4.0
coefficients[0, 0, 1] = -1.5
coefficients[0, 0, 3] = 0.2

policy = ep.Policy.chebyshev(
    coefficients,
    name="balance",
    inputs=[ep.Input("angle", -0.5, 0.5, "rad"), ep.Input("rate", -4, 4, "rad/s")],
    outputs=[ep.Output("torque", -2, 2, "N m")],
)
policy.save("balance.json")
print(policy([[0.1, 0.0], [0.0, -1.0]]))
print(ep.formula(policy)["torque"])

result = ep.export(policy, "out")
print(result.manifest["outputs"][0]["error_bound"])
