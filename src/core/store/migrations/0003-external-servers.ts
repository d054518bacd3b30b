export const statements: string[] = [];
