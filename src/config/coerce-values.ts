/** The part of JSON Schema that says how a value is read. */
interface ValueSchema {
  type?: string
  enum?: unknown[]
  items?: ValueSchema
  properties?: Record<string, object>
}

const hexKeys = new Set(['uncountedHeader', 'tpdu', 'header', 'trailer'])

/** Read as absent or empty, a blank one of these would silently disable a protection, or change routing or messages. */
const nonBlankKeys = new Set(['bins', 'reversalFields', 'matchFields', 'mac', 'pin', 'keyExchange'])

/** The sections that `false` disables. Any other has a default or an inherited value, which would still apply. */
const optionalSectionKeys = new Set(['tls', 'admin', 'tracing'])

const booleansByWord = new Map([
  ...['true', 'yes', 'on'].map((word) => [word, true] as const),
  ...['false', 'no', 'off'].map((word) => [word, false] as const),
])

/**
 * Converts YAML text to the types of `schema`. A value that does not convert is kept, so that validation reports it:
 * `cardRetentionDays: false` must not become 0, nor a blank `postgres:` select SQLite. Undefined means absent.
 */
export function coerceConfigValue(schema: ValueSchema | undefined, value: unknown, key = ''): unknown {
  // An empty schema is a template's, in which null and spaces are significant.
  if (schema === undefined || Object.keys(schema).length === 0) return value
  if (value === null || typeof value === 'string') return coerceText(schema, value?.trim() ?? '', key)
  if (Array.isArray(value)) return value.map((item) => coerceConfigValue(schema.items, item))
  const entries = Object.entries(value as object).map(([name, item]) => [
    name,
    coerceConfigValue(schema.properties?.[name], item, name),
  ])
  return Object.fromEntries(entries.filter(([, item]) => item !== undefined))
}

function coerceText(schema: ValueSchema, text: string, key: string): unknown {
  const lowerCaseText = text.toLowerCase()
  if (lowerCaseText === 'null' || lowerCaseText === '~') return undefined
  if (text === '' && nonBlankKeys.has(key)) return text
  switch (schema.type) {
    case 'integer':
      return /^\d+(_\d{3})*$/.test(text) ? Number(text.replaceAll('_', '')) : text
    case 'boolean':
      return booleansByWord.get(lowerCaseText) ?? text
    case 'array':
      return text === '' ? [] : [coerceConfigValue(schema.items, text)]
    case 'object':
      // An empty `tls` section enables TLS with the defaults.
      if (key === 'tls' && (text === '' || booleansByWord.get(lowerCaseText))) return {}
      return text === '' || (optionalSectionKeys.has(key) && booleansByWord.get(lowerCaseText) === false)
        ? undefined
        : text
    default:
      if (hexKeys.has(key)) return text.replace(/^0x|[\s:]/gi, '')
      if (schema.enum?.includes(true)) return booleansByWord.get(lowerCaseText) ?? lowerCaseText
      return schema.enum ? lowerCaseText : text
  }
}
