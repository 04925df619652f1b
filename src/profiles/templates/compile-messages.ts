import { findFieldSpec, normalizePath } from '../../iso/composite/index.ts'
import {
  type MessageDefinition,
  type MessageName,
  messageNames,
  ProfileError,
  type ProfileSettings,
  type TemplateDefinition,
} from '../settings.ts'
import { type FieldTemplate, MessageTemplate } from './message-template.ts'
import { cryptogramPlaceholder } from './payment-data-placeholders.ts'

export interface CompiledMessages {
  readonly templates: Readonly<Record<MessageName, MessageTemplate>>
  /** The paths that may carry a CVV, or a 3-D Secure cryptogram, which is protected in the same way. */
  readonly cvvPaths: readonly string[]
  /** The paths in which templates put card data, other than the standard DE2 and DE14. */
  readonly maskedPaths: readonly string[]
  /** The paths of a request, and of its response, that later messages read. */
  readonly storedPaths: Readonly<Record<'request' | 'response', readonly string[]>>
}

/** The templates of the `reversalFields` that are not stored with the request. */
const reversalFieldTemplates: Record<number, string> = {
  2: '{card.pan}',
  14: '{card.expiry}',
  37: '{original.rrn}',
  38: '{original.approvalCode}',
}

/** The gateway reads these for classification, matching and the original data elements. */
const alwaysStoredPaths = { 1987: ['3', '32', '33', '41', '42'], 1993: ['3', '12', '32', '41', '42'] }

/** Whether one path is the other, or a subfield of it. */
export const isOverlapping = (path: string, otherPath: string): boolean =>
  `${path}.`.startsWith(`${otherPath}.`) || `${otherPath}.`.startsWith(`${path}.`)

/** Compiles the messages `names` of a profile; a listener needs only some. Throws ProfileError. */
export function compileMessages(
  settings: ProfileSettings,
  names: readonly MessageName[] = messageNames,
): CompiledMessages {
  const { dialect, edition, reversalFields } = settings
  const defaultCvvPath = normalizePath(dialect, settings.cvvField ?? dialect.cvvPath)
  const entries = names.map((name) => {
    const definition = addImpliedFields(name, settings)
    return [name, new MessageTemplate(name, definition, dialect)] as const
  })
  const fieldTemplates = entries.flatMap(([, { fieldTemplates }]) => fieldTemplates)
  const findPaths = (names: string[]): string[] =>
    fieldTemplates
      .filter(({ placeholders }) =>
        placeholders.some(({ name, isCondition }) => !isCondition && names.includes(name)),
      )
      .map(({ path }) => path)
  const templateCvvPaths = findPaths(['card.cvv'])
  const isDefaultNarrowed = templateCvvPaths.some((path) => path.startsWith(`${defaultCvvPath}.`))
  const cvvPaths = [
    ...new Set([
      ...(isDefaultNarrowed ? [] : [defaultCvvPath]),
      ...templateCvvPaths,
      ...findPaths([cryptogramPlaceholder]),
    ]),
  ]
  const cardPaths = [...cvvPaths, ...findPaths(['card.pan', 'card.expiry'])]

  const isStorable = (path: string): boolean =>
    findFieldSpec(dialect, path)?.isStored === true &&
    !cardPaths.some((cardPath) => isOverlapping(path, cardPath))
  const request = new Set([...alwaysStoredPaths[edition], ...reversalFields.map(String)].filter(isStorable))
  const response = new Set<string>()
  for (const template of fieldTemplates) {
    if (!template.origin.isBuiltIn) assertNoCardDataStored(template, settings, cardPaths)
    for (const { storedValue } of template.placeholders) {
      if (storedValue && (!template.origin.isBuiltIn || isStorable(storedValue.path)))
        (storedValue.part === 'request' ? request : response).add(storedValue.path)
    }
  }
  return {
    templates: Object.fromEntries(entries) as CompiledMessages['templates'],
    cvvPaths,
    maskedPaths: cardPaths.filter((path) => path !== '2' && path !== '14'),
    storedPaths: { request: [...request], response: [...response] },
  }
}

type TemplateEntry = [path: string, template: TemplateDefinition]

const messagesWithCvv: readonly MessageName[] = ['purchase', 'preAuthorization', 'verification']

function implyTemplate(path: string | number, definition: string, key: string): TemplateEntry {
  return [String(path), { definition, origin: { file: 'profile', key, isBuiltIn: true } }]
}

/** Adds the templates that `reversalFields` and `cvvField` stand for, beneath the message's own. */
function addImpliedFields(name: MessageName, settings: ProfileSettings): MessageDefinition {
  const message = settings.messages[name]
  const takesCvv = messagesWithCvv.includes(name) && listCvvTemplates(message).length === 0
  const implied =
    name === 'reversal'
      ? settings.reversalFields.map((number) =>
          implyTemplate(
            number,
            reversalFieldTemplates[number] ?? `{original.request.${number}}`,
            'reversalFields',
          ),
        )
      : takesCvv
        ? selectDefaultCvvTemplates(settings)
        : []
  return { ...message, fields: new Map([...implied, ...message.fields]) }
}

const listCvvTemplates = ({ fields }: MessageDefinition): TemplateEntry[] =>
  [...fields].filter(([, { definition }]) => /[{|]\s*card\.cvv/.test(JSON.stringify(definition)))

/** A host reads the CVV from one field, so without `cvvField` the other messages use the purchase's template. */
function selectDefaultCvvTemplates({ cvvField, dialect, messages }: ProfileSettings): TemplateEntry[] {
  const purchaseTemplates = cvvField === undefined ? listCvvTemplates(messages.purchase) : []
  return purchaseTemplates.length > 0
    ? purchaseTemplates
    : [implyTemplate(cvvField ?? dialect.cvvPath, '{card.cvv}', 'cvvField')]
}

function assertNoCardDataStored(
  { origin, spec, placeholders }: FieldTemplate,
  { dialect }: ProfileSettings,
  cardPaths: string[],
): void {
  for (const { name, isCardData, isCondition, storedValue } of placeholders) {
    if (isCardData && !isCondition && spec.isStored)
      throw new ProfileError(
        origin,
        `puts {${name}} in a field that is stored, which would store card data; use a private field that is not stored`,
      )
    if (storedValue === undefined) continue
    const { path } = storedValue
    const storedSpec = findFieldSpec(dialect, path)
    if (storedSpec === undefined)
      throw new ProfileError(
        origin,
        `uses {${name}}, but dialect ${dialect.name} has no field ${path}; define it there`,
      )
    if (storedSpec.isSensitive || cardPaths.some((cardPath) => isOverlapping(path, cardPath))) {
      const fix = 'use {card.pan} or {card.expiry}, or name a subfield without card data'
      throw new ProfileError(origin, `uses {${name}}, which would store card data; ${fix}`)
    }
  }
}
