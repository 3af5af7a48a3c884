"""What to do about a host that cannot run a sandbox, limit it, or give it a GPU."""

TOOLKIT = (
    "install the NVIDIA Container Toolkit (the package nvidia-container-toolkit), run"
    " `sudo nvidia-ctk runtime configure --runtime=docker` and restart Docker; or use --runtime local"
)
CDI = (
    "install the NVIDIA Container Toolkit, and run `sudo nvidia-ctk cdi generate"
    " --output=/etc/cdi/nvidia.yaml`, also after each driver update"
)
APPTAINER_GPU = (
    "check that `ldconfig -p` lists libcuda.so.1, and that `apptainer exec --nv` works on this node"
)
LOCAL_GPU = "check that `ldconfig -p` lists libcuda.so.1 below /usr, and that you can open /dev/nvidia*"

APPARMOR = (
    "AppArmor forbids user namespaces, as on Ubuntu 24.04. Install apparmor-profiles, and run"
    " `sudo apparmor_parser -r /usr/share/apparmor/extra-profiles/bwrap-userns-restrict`"
)
USER_NAMESPACES = "allow user namespaces (sysctl user.max_user_namespaces), and use bubblewrap 0.7 or later"
PODMAN = (
    "use Podman 4.3 or later. Without root it needs the package uidmap, and a range for your user in"
    " /etc/subuid and /etc/subgid; run `podman system migrate` after you add one"
)
REMOTE_PODMAN = "set DOCKER_HOST to its socket, and use --runtime docker --bake"
APPTAINER = (
    "ask the administrator to allow user and network namespaces (sysctl user.max_user_namespaces and"
    " user.max_net_namespaces), or to install apptainer-suid"
)

DELEGATE_CGROUPS = (
    "boot with cgroup v2. Without root, also put `Delegate=cpu memory pids` under [Service] in"
    " /etc/systemd/system/user@.service.d/delegate.conf, and log in again"
)
ENGINE_LIMITS = "use Docker or Podman, which set limits with cgroups"
JOB_LIMITS = "ask the cluster's scheduler for a memory limit too, as with `srun --mem`"
