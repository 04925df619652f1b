import { type PathValues, packPathValues } from '../../iso/composite/index.ts'
import type { Dialect } from '../../iso/dialect/dialect.ts'
import { maskedValue } from '../../iso/masking/mask.ts'
import type { Message } from '../../iso/message.ts'
import { readStdinText } from '../stdin.ts'

const maxInputBytes = 8 * 2 ** 20

/** The argument itself, or standard input when it is a dash. */
export async function readArgument(argument: string): Promise<string> {
  return (argument === '-' ? await readStdinText(maxInputBytes) : argument).trim()
}

const exampleMessage = '{"mti":"0100","fields":{"2":"…","4":"…"}}'

export function parseMessage(dialect: Dialect, json: string): Message {
  const { mti, fields: inputFields, ...rest } = parseJson(json) ?? {}
  if (mti === undefined || !(inputFields instanceof Object) || Object.keys(rest).length > 0) {
    throw new Error(`a message has "mti" and "fields" and nothing else, as in ${exampleMessage}`)
  }
  const values: PathValues = {}
  for (const [key, value] of Object.entries(inputFields)) {
    // Specifications number fields as 002 or DE2 as often as 2.
    const path = /^(?:DE ?)?0{0,2}(\d{1,3}(?:\.[\dA-Z]{1,8})*)$/i.exec(key)?.[1]
    if (path === undefined || Number.parseInt(path, 10) < 2)
      throw new Error(
        `every key of fields must be a path such as 48.92, or a number from 2 to ${dialect.maxFieldNumber}`,
      )
    if (path in values) throw new Error(`field ${path} is given twice; keep one`)
    if (value === maskedValue || (path === '2' && String(value).includes('*'))) {
      throw new Error(`field ${path} is masked; decode the message with --unmasked`)
    }
    values[path] = value as string
  }
  return { mti, fields: packPathValues(dialect, values) }
}

function parseJson(json: string): ReturnType<typeof JSON.parse> {
  try {
    return JSON.parse(json)
  } catch {
    // The parser's own message quotes the input, which may contain card data.
    throw new Error(`the message is not valid JSON; write it in single quotes, as in '${exampleMessage}'`)
  }
}
