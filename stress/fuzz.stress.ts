import "./fuzz/parsers.js";
import "./fuzz/limits.js";
import "./fuzz/routes.js";
