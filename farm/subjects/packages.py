"""The well-known packages, and the names of their modules."""

from packaging.utils import canonicalize_name

from farm.subjects import SUBJECTS

# Modules that the index knows under another name.
DISTRIBUTIONS = {
    "absl": "absl-py",
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python-headless",
    "dateutil": "python-dateutil",
    "PIL": "pillow",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}
# These never import a framework other than themselves. Any other package may, and only a run can tell.
_ON_THEIR_OWN = (
    "numpy scipy pandas sklearn skimage matplotlib seaborn sympy mpmath torch jax numba PIL cv2 yaml h5py "
    "pyarrow polars xarray joblib psutil tqdm pytest hypothesis requests torchvision torchaudio jaxlib flax "
    "optax dateutil pytz"
)
INDEPENDENT = frozenset(_ON_THEIR_OWN.split())
WITH_TENSORFLOW = (
    "keras numpy absl six wrapt termcolor h5py ml_dtypes packaging typing_extensions opt_einsum requests"
)
_OTHERS = (
    "onnx tf2onnx onnxruntime tf_keras tensorflow_probability tensorflow_addons tensorflow_datasets "
    "tensorflow_hub tensorflow_text tensorflow_io tensorflow_model_optimization keras_core keras_nlp "
    "keras_cv keras_hub keras_tuner transformers memory_profiler dill cloudpickle einops ai_edge_litert "
    "pydot IPython chex equinox openpyxl numexpr threadpoolctl"
)
# An import in a report is installed only if it is listed here. Any other name may be the reporter's own
# file, and farm would then run the code of whoever registered that name on the index.
PACKAGE_OF: dict[str, str] = {
    module: DISTRIBUTIONS.get(module, canonicalize_name(module))
    for module in f"{_ON_THEIR_OWN} {WITH_TENSORFLOW} {_OTHERS}".split()
} | {subject.modules[0]: subject.name for subject in SUBJECTS.values()}
# Reports also call a package by its module's name or its title, such as `sklearn` and PyTorch.
PACKAGE_NAMES: dict[str, str] = {
    canonicalize_name(word): name
    for module, name in PACKAGE_OF.items()
    for word in (module, name, SUBJECTS[name].title if name in SUBJECTS else name)
}
KNOWN_PACKAGES = frozenset(PACKAGE_OF.values())
