import "./fuzz/parsers.js";
import "./fuzz/limits.js";
import "./fuzz/routes.js";
import "./fuzz/outer-routes.js";
