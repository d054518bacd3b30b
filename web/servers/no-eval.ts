import { z } from "zod";

// Each schema would otherwise try `new Function` as it is made, which the content security policy reports.
z.config({ jitless: true });
