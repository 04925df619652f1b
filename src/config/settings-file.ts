import { Ajv, type ErrorObject } from 'ajv'
import type { Static, TSchema } from 'typebox'
import { parseDocument } from 'yaml'
import { coerceConfigValue } from './coerce-values.ts'

const ajv = new Ajv({ allErrors: true, verbose: true, validateSchema: false })

/** Parses the YAML `text` of the file at `path` into the types that `schema` expects, without validating it. */
export function parseSettings(schema: TSchema, text: string, path: string): unknown {
  // Text copied from a web page may have no-break spaces where YAML needs spaces.
  const source = text.replace(/(?<=^|[:,-])[ \u00a0]+/gm, (spaces) => ' '.repeat(spaces.length))
  // Every scalar stays text until its key's type is known, or 0100 would become 100, and 48.10 would become 48.1.
  const document = parseDocument(source, { schema: 'failsafe', merge: true, logLevel: 'error' })
  // The parser would drop a custom tag, and so read `!ENV DATA_DIR` as the text DATA_DIR.
  const customTags = document.warnings.filter(({ message }) => message.startsWith('Unresolved tag: !'))
  try {
    const [error] = [...document.errors, ...customTags]
    if (error !== undefined) throw error
    return coerceConfigValue(schema, document.toJS({ maxAliasCount: 10_000 })) ?? {}
  } catch (error) {
    // The rest of the message quotes the file, which may hold a password.
    throw new Error(`${path} is not valid YAML: ${(error as Error).message.split(/:?\n/)[0]}`)
  }
}

/** The error has one line for each problem, which names the file, the key and the fix. */
export function validateSettings<Schema extends TSchema>(
  schema: Schema,
  content: unknown,
  path: string,
): Static<Schema> {
  if (ajv.validate(schema, content)) return content as Static<Schema>
  const problems = new Set((ajv.errors ?? []).map(formatSchemaError))
  throw new Error([...problems].map((problem) => `${path}: ${problem}`).join('\n'))
}

function formatSchemaError({ instancePath, keyword, params, parentSchema }: ErrorObject): string {
  const formatKey = (name = ''): string =>
    `${instancePath}/${name}`
      .replace(/(?<!\/fields|\/match)\/(\d+)(?=\/)/g, '[$1]')
      .replaceAll('/', '.')
      .replace(/^\.|\.$/g, '') || 'the file'
  const { description, properties } = parentSchema ?? {}
  if (keyword === 'required')
    return `${formatKey(params.missingProperty)} is missing; give ${properties[params.missingProperty]?.description}`
  if (keyword === 'type' && params.type === 'array')
    return `${formatKey()} must be ${description}; start each item with "- "`
  if (keyword !== 'additionalProperties') return `${formatKey()} must be ${description}`
  if (properties === undefined)
    return `${formatKey()} has the key ${params.additionalProperty}, but must be ${description}`
  const knownKeys = Object.keys(properties)
  const normalizeKey = (name: string): string => name.toLowerCase().replace(/[-_ ]|s$/g, '')
  const similarKey = knownKeys.find((name) => normalizeKey(name) === normalizeKey(params.additionalProperty))
  const fix = similarKey ? `write ${similarKey}` : `use one of ${knownKeys.join(', ')}`
  return `${formatKey(params.additionalProperty)} is not a setting; ${fix}`
}
