"""Value case: the sign of a complex number."""

import jax.numpy as jnp

print(complex(jnp.sign(jnp.array(3 + 4j))))
