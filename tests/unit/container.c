#include "model/container.h"

static void test_reference_is_formatted_for_each_runtime()
{
    static const char *const cases[][3] = {
        // As given, for Apptainer, for Pyxis.
        {"ubuntu:24.04", "docker://ubuntu:24.04", "ubuntu:24.04"},
        {"rocm/dev:7.0", "docker://rocm/dev:7.0", "rocm/dev:7.0"},
        {"nvcr.io/nvidia/x:1", "docker://nvcr.io/nvidia/x:1", "nvcr.io#nvidia/x:1"},
        {"nvcr.io#nvidia/x:1", "docker://nvcr.io/nvidia/x:1", "nvcr.io#nvidia/x:1"},
        {"docker://host:5000/x", "docker://host:5000/x", "host:5000#x"},
        {"localhost/x", "docker://localhost/x", "localhost#x"},
        {"oras://host/x.sif", "oras://host/x.sif", "oras://host/x.sif"},
        {"docker-archive:/x.tar", "docker-archive:/x.tar", "docker-archive:/x.tar"},
    };
    for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_assert_false(lr_container_image_is_path(cases[i][0]));
        g_autofree char *apptainer =
            lr_container_format_reference(cases[i][0], LR_RUNTIME_APPTAINER);
        g_autofree char *pyxis = lr_container_format_reference(cases[i][0], LR_RUNTIME_PYXIS);
        g_assert_cmpstr(apptainer, ==, cases[i][1]);
        g_assert_cmpstr(pyxis, ==, cases[i][2]);
    }
}

static void test_path_is_recognized()
{
    for (const char *const *path = LR_STRV("/a", "./a", "../a", "a.sif", "b/a.sqsh"); *path; path++)
        g_assert_true(lr_container_image_is_path(*path));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/container/reference", test_reference_is_formatted_for_each_runtime);
    g_test_add_func("/container/path", test_path_is_recognized);
    return g_test_run();
}
