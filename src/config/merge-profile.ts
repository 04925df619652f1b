import { normalizePath } from '../iso/composite/index.ts'
import type { Dialect } from '../iso/dialect/dialect.ts'
import {
  type MessageDefinition,
  type MessageName,
  messageNames,
  requestNames,
  type TemplateDefinition,
} from '../profiles/settings.ts'
import { isNullTemplate } from '../profiles/templates/template.ts'
import { getOrigin, type ProfileLayer } from './profile-files.ts'
import type { MessageConfig, ProfileConfig } from './profile-schema.ts'

const codeListKeys = [
  'responseCodes',
  'reversalResponseCodes',
  'inquiryResponseCodes',
  'networkResponseCodes',
] as const

/** The keys that are shorthand for a message's `mti`. */
const mtiKeys: Partial<Record<MessageName, 'purchaseMti' | 'reversalMti'>> = {
  purchase: 'purchaseMti',
  reversal: 'reversalMti',
}

/** Each key has the value of the last layer that sets it. Sections merge by key, and a listed code moves to its class. */
export function mergeValues(layers: readonly ProfileLayer[]): ProfileConfig {
  let merged: ProfileConfig = {}
  for (const { values } of layers) {
    const codeLists = codeListKeys.map((key) => [key, mergeCodeClasses(merged[key], values[key])])
    merged = {
      ...merged,
      ...values,
      ...Object.fromEntries(codeLists),
      framing: { ...merged.framing, ...values.framing },
      ...(values.statement && { statement: { ...merged.statement, ...values.statement } }),
      networkCodes: { ...merged.networkCodes, ...values.networkCodes },
      // The first match wins, so a later layer's responses come first.
      respondTo: [...(values.respondTo ?? []), ...(merged.respondTo ?? [])],
    }
  }
  return merged
}

type CodeClasses = Record<string, string[] | undefined>

function mergeCodeClasses(base: CodeClasses = {}, overrides: CodeClasses = {}): CodeClasses {
  const movedCodes = new Set(Object.values(overrides).flat())
  const names = Object.keys({ ...base, ...overrides })
  const mergeClass = (name: string): string[] => [
    ...(overrides[name] ?? []),
    ...(base[name] ?? []).filter((code) => !movedCodes.has(code)),
  ]
  return Object.fromEntries(names.map((name) => [name, mergeClass(name)]))
}

export function mergeMessages(
  layers: readonly ProfileLayer[],
  dialect: Dialect,
): Record<MessageName, MessageDefinition> {
  const entries = messageNames.map((name) => [name, mergeMessage(layers, name, dialect)])
  return Object.fromEntries(entries) as Record<MessageName, MessageDefinition>
}

/** Within a layer, `messages.request` applies to every request, beneath that request's own keys. */
function mergeMessage(
  layers: readonly ProfileLayer[],
  name: MessageName,
  dialect: Dialect,
): MessageDefinition {
  const sections = (requestNames as readonly string[]).includes(name) ? (['request', name] as const) : [name]
  const fields = new Map<string, TemplateDefinition>()
  let mti: MessageDefinition['mti']
  let replace: MessageDefinition['replace'] = []
  for (const layer of layers) {
    const mtiKey = mtiKeys[name]
    const shorthandMti = mtiKey && layer.values[mtiKey]
    if (shorthandMti) mti = { value: shorthandMti, origin: getOrigin(layer, mtiKey) }
    for (const section of sections) {
      const message: MessageConfig = layer.values.messages?.[section] ?? {}
      if (message.mti !== undefined)
        mti = { value: message.mti, origin: getOrigin(layer, `messages.${section}.mti`) }
      replace = layer.isBuiltIn ? (message.replace ?? replace) : [...replace, ...(message.replace ?? [])]
      for (const [key, template] of listTemplates(layer, `messages.${section}.fields`, message.fields)) {
        const path = normalizePath(dialect, key)
        // A whole field overrides the subfields that an extended profile set, and the reverse is merged.
        for (const basePath of fields.keys()) if (basePath.startsWith(`${path}.`)) fields.delete(basePath)
        fields.set(path, template)
      }
    }
  }
  return { mti, fields, replace }
}

export function mergeResponseTemplates(layers: readonly ProfileLayer[]): Record<string, TemplateDefinition> {
  return Object.fromEntries(
    layers.flatMap((layer) => listTemplates(layer, 'response', layer.values.response)),
  )
}

function listTemplates(
  layer: ProfileLayer,
  key: string,
  templates: object = {},
): [string, TemplateDefinition][] {
  return Object.entries(templates).map(([name, definition]) => [
    name,
    {
      definition: isNullTemplate(definition) ? null : definition,
      origin: getOrigin(layer, `${key}.${name}`),
    },
  ])
}
