import ts from "typescript";

const { TypeFlags, SymbolFlags, ModifierFlags, SignatureKind } = ts;

/** What the declaration file `entry` exports, as schemas. Named types are in `definitions`. */
export function describeSdk(entry) {
  const options = { strict: true, skipLibCheck: true, module: ts.ModuleKind.NodeNext, types: ["node"] };
  const program = ts.createProgram([entry], { ...options, target: ts.ScriptTarget.ES2023, lib: ["lib.es2023.d.ts"] });
  const checker = program.getTypeChecker();
  const dir = entry.replace(/sdk\/index\.d\.ts$/, "");
  const isOurs = (symbol) => symbol?.declarations?.some((node) => node.getSourceFile().fileName.startsWith(dir));
  const names = new Map();
  const definitions = {};

  function describe(type) {
    const own = type.aliasSymbol ?? (type.isClassOrInterface() && type.symbol);
    if (!names.has(type) && own && isOurs(own) && !type.aliasTypeArguments) nameIt(type, own.name);
    const name = names.get(type);
    if (!name) return shapeOf(type);
    if (!Object.hasOwn(definitions, name)) {
      definitions[name] = {};
      definitions[name] = shapeOf(type);
    }
    return { $ref: `#/definitions/${name}` };
  }

  function nameIt(type, name) {
    if ([...names.values()].includes(name)) nameIt(type, `${name}_`);
    else names.set(type, name);
  }

  function shapeOf(type) {
    if (type.flags & (TypeFlags.Any | TypeFlags.Unknown | TypeFlags.TypeParameter | TypeFlags.Void)) return {};
    if (type.isLiteral()) return { const: type.value };
    if (type.flags & TypeFlags.BooleanLiteral) return { const: type.intrinsicName === "true" };
    if (type.isUnion()) return unionOf(type.types);
    if (!(type.flags & (TypeFlags.Object | TypeFlags.Intersection))) return { type: checker.typeToString(type) };
    const typeArguments = type.objectFlags & ts.ObjectFlags.Reference ? checker.getTypeArguments(type) : [];
    if (checker.isArrayType(type)) return { type: "array", items: describe(typeArguments[0]) };
    if (checker.isTupleType(type)) return { type: "tuple", arguments: typeArguments.map(describe) };
    // Node's and the language's own, such as Promise. Later arguments come and go with TypeScript's versions.
    if (type.symbol?.flags & (SymbolFlags.Class | SymbolFlags.Interface) && !isOurs(type.symbol)) {
      const holds = /Promise|Itera|Generator|Map|Set/.test(type.symbol.name);
      return { type: type.symbol.name, ...(holds && { arguments: [describe(typeArguments[0])] }) };
    }
    const calls = [SignatureKind.Call, SignatureKind.Construct].flatMap((kind) =>
      checker.getSignaturesOfType(type, kind),
    );
    const members = type.getProperties().filter((member) => isPublic(member) && (isOurs(member) || !member.parent));
    const index = type.getStringIndexType();
    return {
      ...objectOf(members.map((each) => [each.name, checker.getTypeOfSymbol(each), each.flags & SymbolFlags.Optional])),
      ...(type.isClass() && { class: true }),
      ...(index && { additionalProperties: describe(index) }),
      ...(calls.length > 0 && { calls: calls.map(callOf) }),
    };
  }

  /** In an order of its own, since the compiler's changes with what it has read before. */
  function unionOf(types) {
    const all = types.map(describe).sort((a, b) => JSON.stringify(a).localeCompare(JSON.stringify(b), "en"));
    const values = all.filter((each) => "const" in each).map((each) => each.const);
    const choices = [...(values.length ? [{ enum: values }] : []), ...all.filter((each) => !("const" in each))];
    return choices.length === 1 ? choices[0] : { anyOf: choices };
  }

  function objectOf(fields) {
    if (fields.length === 0) return { type: "object" };
    const properties = Object.fromEntries(fields.map(([name, type]) => [name, describe(type)]));
    return { type: "object", properties, required: fields.filter(([, , optional]) => !optional).map(([name]) => name) };
  }

  function callOf(signature) {
    const parameters = signature.parameters.map((each, n) => {
      const node = each.valueDeclaration;
      return [String(n + 1), checker.getTypeOfSymbol(each), node.questionToken || node.dotDotDotToken];
    });
    return { parameters: objectOf(parameters), returns: describe(signature.getReturnType()) };
  }

  const exported = checker
    .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry)))
    .sort((a, b) => a.name.localeCompare(b.name, "en"))
    .map((alias) => {
      const symbol = checker.getAliasedSymbol(alias);
      const type = symbol.flags & SymbolFlags.Type && checker.getDeclaredTypeOfSymbol(symbol);
      if (type && !names.has(type)) nameIt(type, alias.name);
      const isValue = symbol.flags & SymbolFlags.Value && !ts.isTypeOnlyExportDeclaration(alias.declarations[0]);
      return { name: alias.name, types: type, values: isValue && checker.getTypeOfSymbol(symbol) };
    });
  const all = (kind) =>
    Object.fromEntries(exported.filter((it) => it[kind]).map((it) => [it.name, describe(it[kind])]));
  return { values: all("values"), types: all("types"), definitions };
}

function isPublic({ name, valueDeclaration }) {
  const flags = valueDeclaration ? ts.getCombinedModifierFlags(valueDeclaration) : 0;
  return !(flags & ModifierFlags.NonPublicAccessibilityModifier) && !/^(#|__|prototype$)/.test(name);
}
