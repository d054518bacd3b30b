/** In the order in which they are tried. After them comes a file in a folder of .devcontainer, if it is the only one. */
export const usualPlaces = [".devcontainer/devcontainer.json", ".devcontainer.json"];
