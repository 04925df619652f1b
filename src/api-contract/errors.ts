/** The HTTP status and human-readable title of each error code. Clients branch on the code. */
export const errors = {
  SOLICITUD_INVALIDA: { status: 400, title: 'La solicitud no es válida' },
  IDEMPOTENCIA_CLAVE_INVALIDA: { status: 400, title: 'Falta la Idempotency-Key o no es válida' },
  NO_AUTENTICADO: { status: 401, title: 'Falta la clave de API o no es válida' },
  CLIENTE_SUSPENDIDO: { status: 403, title: 'El cliente está suspendido o dado de baja' },
  NO_ENCONTRADA: { status: 404, title: 'No existe esa operación o ruta' },
  ESTADO_INCOMPATIBLE: { status: 409, title: 'El estado de la operación no lo permite' },
  MONTO_EXCEDIDO: { status: 409, title: 'El monto supera lo disponible' },
  CUERPO_DEMASIADO_GRANDE: { status: 413, title: 'El cuerpo supera los 64 KiB' },
  TIPO_NO_ADMITIDO: { status: 415, title: 'El cuerpo debe ser application/json' },
  IDEMPOTENCIA_CUERPO_DISTINTO: { status: 422, title: 'Esa clave ya se usó con otro cuerpo u otra ruta' },
  LIMITE_EXCEDIDO: { status: 429, title: 'Se superó el límite de solicitudes por segundo' },
  ERROR_INTERNO: { status: 500, title: 'Error interno; reintenta con la misma clave' },
  ALMACEN_NO_DISPONIBLE: { status: 503, title: 'No se envió nada; reintenta con la misma clave' },
  SATURADO: {
    status: 503,
    title: 'El autorizador está saturado y no envió nada; reintenta con la misma clave',
  },
} as const

export type ErrorCode = keyof typeof errors

export interface FieldProblem {
  campo: string
  mensaje: string
}

/** A rejected request: nothing was sent to the issuer, and the request did not reserve its idempotency key. */
export interface ApiError {
  errorCode: ErrorCode
  mensaje: string
  errores?: FieldProblem[]
  /** The operation that already uses the idempotency key. */
  idAutorizacion?: string
}

export function createApiError(code: ErrorCode, mensaje: string = errors[code].title): ApiError {
  return { errorCode: code, mensaje }
}

export function createFieldError(campo: string, mensaje: string): ApiError {
  return createValidationError([{ campo, mensaje }])
}

export function createValidationError(errores: FieldProblem[]): ApiError {
  const mensaje = errores.map((problem) => `${problem.campo}: ${problem.mensaje}`).join('; ')
  return { errorCode: 'SOLICITUD_INVALIDA', mensaje, errores }
}

export function isApiError(value: unknown): value is ApiError {
  return typeof value === 'object' && value !== null && 'errorCode' in value
}
