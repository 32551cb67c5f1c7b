export type Profile = Record<string, unknown>;
export type Rule = { fault: string } & Record<string, unknown>;
