// Writes the generated files in types/. With --check, fails if that would change one.

import "./profile-types.mjs";
import "./api-types.mjs";
