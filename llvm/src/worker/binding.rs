//! LLVM's C API, loaded at run time. Only workers come here.
#![allow(unsafe_code, reason = "calls into a C library")]

use crate::target::Processor;
use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

/// The first release with every function and option that is used here, and with gfx942.
const OLDEST_VERSION: c_uint = 17;
/// Every ROCm from 6.0 on loads version 5. LLVM's default, 6, needs ROCm 6.3.
const CODE_OBJECT_VERSION: &CStr = c"--amdhsa-code-object-version=5";
/// Otherwise the parser drops faulty debug information with a warning, and aborts on other faults.
const LEAVE_FAULTS_TO_THE_VERIFIER: &CStr = c"--disable-auto-upgrade-debug-info";
/// From LLVM 20 to 22 the loop vectoriser can take an index that wraps, such as `i % 4`, for one that does
/// not, and read past the row: llvm/llvm-project#191382. The pass builder's own switch has no effect on
/// `default<O2>`.
const NO_LOOP_VECTORISER: [&CStr; 2] = [c"--vectorize-loops=false", c"--interleave-loops=false"];
/// Unoptimised, x86's fast selector folds the load of one float into a blend of 16 bytes, which reads past a tensor.
const NO_FAST_SELECTOR: &CStr = c"--fast-isel=false";
/// Up to LLVM 22, this pass can move a WMMA into the branch that stores its result, where only some lanes have set its
/// operands: llvm/llvm-project#165602.
const NO_MACHINE_SINKING: &CStr = c"--disable-machine-sink";

// Values of the C API's enums.
const CODEGEN_NONE: c_int = 0;
const CODEGEN_DEFAULT: c_int = 2;
const RELOCATION_PIC: c_int = 2;
const CODE_MODEL_DEFAULT: c_int = 0;
const VERIFIER_RETURNS_STATUS: c_int = 2;
const OBJECT_FILE: c_int = 1;
const PRINT_IMMEDIATES_IN_HEX: u64 = 2;

/// Any of the C API's opaque pointers.
type Ref = *mut c_void;
type Text = *const c_char;
type Message = *mut c_char;
type SymbolLookup = extern "C" fn(Ref, u64, &mut u64, u64, &mut Text) -> Text;

macro_rules! c_api {
    ($(fn $name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        struct Api { $($name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)* }

        impl Api {
            fn resolve(library: &libloading::Library) -> Result<Self, String> {
                // SAFETY: the types are those of the `llvm-c` headers, and the library is never unloaded.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name)).map_err(|_| too_old())?,)* }) }
            }
        }
    };
}

c_api! {
    fn LLVMGetVersion(&mut c_uint, &mut c_uint, &mut c_uint);
    fn LLVMParseCommandLineOptions(c_int, *const Text, Text);
    fn LLVMDisposeMessage(Message);
    fn LLVMGetErrorMessage(Ref) -> Message;
    fn LLVMDisposeErrorMessage(Message);
    fn LLVMGetTargetFromTriple(Text, &mut Ref, &mut Message) -> c_int;
    fn LLVMCreateTargetMachine(Ref, Text, Text, Text, c_int, c_int, c_int) -> Ref;
    fn LLVMCreateTargetDataLayout(Ref) -> Ref;
    fn LLVMCopyStringRepOfTargetData(Ref) -> Message;
    fn LLVMDisposeTargetData(Ref);
    fn LLVMContextCreate() -> Ref;
    fn LLVMContextDispose(Ref);
    fn LLVMCreateMemoryBufferWithMemoryRangeCopy(*const u8, usize, Text) -> Ref;
    fn LLVMGetBufferStart(Ref) -> *const u8;
    fn LLVMGetBufferSize(Ref) -> usize;
    fn LLVMDisposeMemoryBuffer(Ref);
    fn LLVMParseIRInContext(Ref, Ref, &mut Ref, &mut Message) -> c_int;
    fn LLVMVerifyModule(Ref, c_int, &mut Message) -> c_int;
    fn LLVMCreatePassBuilderOptions() -> Ref;
    fn LLVMPassBuilderOptionsSetSLPVectorization(Ref, c_int);
    fn LLVMDisposePassBuilderOptions(Ref);
    fn LLVMRunPasses(Ref, Text, Ref, Ref) -> Ref;
    fn LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_int, &mut Message, &mut Ref) -> c_int;
    fn LLVMCreateDisasmCPUFeatures(Text, Text, Text, Ref, c_int, Ref, SymbolLookup) -> Ref;
    fn LLVMSetDisasmOptions(Ref, u64) -> c_int;
    fn LLVMDisasmInstruction(Ref, *const u8, u64, u64, *mut u8, usize) -> usize;
}

/// The loaded library. Its target machines and disassemblers are kept until the process ends.
pub(super) struct Library {
    library: &'static libloading::Library,
    api: Api,
    version: String,
    machines: HashMap<(Processor, bool), Ref>,
    disassemblers: HashMap<(Processor, bool), Ref>,
}

impl Library {
    pub fn load(path: &Path) -> Result<Self, String> {
        // SAFETY: LLVM's initialisers only fill its own registries, and this process does nothing else.
        let library = unsafe { libloading::Library::new(path) }.map_err(|error| {
            match std::error::Error::source(&error) {
                Some(cause) => cause.to_string(),
                None => error.to_string(),
            }
        })?;
        let library = Box::leak(Box::new(library));
        let api = Api::resolve(library)?;
        let [mut major, mut minor, mut patch] = [0; 3];
        // SAFETY: it writes three integers.
        unsafe { (api.LLVMGetVersion)(&mut major, &mut minor, &mut patch) };
        if major < OLDEST_VERSION {
            return Err(too_old());
        }
        let version = format!("{major}.{minor}.{patch}");
        let llvm = Self { library, api, version, machines: HashMap::new(), disassemblers: HashMap::new() };
        llvm.initialize("AMDGPU")?;
        let options = [
            c"mxray",
            CODE_OBJECT_VERSION,
            LEAVE_FAULTS_TO_THE_VERIFIER,
            NO_FAST_SELECTOR,
            NO_MACHINE_SINKING,
        ];
        let options: Vec<_> = options.into_iter().chain(NO_LOOP_VECTORISER).map(CStr::as_ptr).collect();
        // SAFETY: the strings are static, and the count is the array's.
        unsafe {
            (llvm.api.LLVMParseCommandLineOptions)(options.len() as c_int, options.as_ptr(), c"".as_ptr())
        };
        Ok(llvm)
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    /// Compiles IR text to a relocatable object.
    pub fn compile(&mut self, ir: &str, processor: &Processor, optimize: bool) -> Result<Vec<u8>, String> {
        let machine = self.machine(processor, optimize)?;
        // On the IR's first line, so that the line numbers in messages stay right.
        let layout = self.data_layout(machine);
        let text = format!(r#"target datalayout = "{layout}" target triple = "{}" {ir}"#, processor.triple());
        // SAFETY: the module lives in this context, which frees it, and neither is used after that.
        unsafe {
            let context = (self.api.LLVMContextCreate)();
            let object = self.parse(context, &text).and_then(|module| {
                if optimize {
                    self.optimize(module, machine)?;
                }
                self.emit(module, machine)
            });
            (self.api.LLVMContextDispose)(context);
            object
        }
    }

    pub fn disassembler(&mut self, processor: &Processor, wave64: bool) -> Result<Disassembler<'_>, String> {
        let key = (processor.clone(), wave64);
        if !self.disassemblers.contains_key(&key) {
            self.initialize(processor.back_end())?;
            let (triple, cpu) = (c_string(processor.triple())?, c_string(processor.cpu())?);
            let features = if wave64 { c"+wavefrontsize64" } else { c"" };
            // SAFETY: the strings outlive the call, and the callbacks may be null.
            let context = unsafe {
                let create = self.api.LLVMCreateDisasmCPUFeatures;
                create(triple.as_ptr(), cpu.as_ptr(), features.as_ptr(), null_mut(), 0, null_mut(), no_symbol)
            };
            if context.is_null() {
                return Err(format!("no disassembler for {}", processor.cpu()));
            }
            // SAFETY: the context is live.
            unsafe { (self.api.LLVMSetDisasmOptions)(context, PRINT_IMMEDIATES_IN_HEX) };
            self.disassemblers.insert(key.clone(), context);
        }
        Ok(Disassembler { api: &self.api, context: self.disassemblers[&key] })
    }

    fn initialize(&self, back_end: &str) -> Result<(), String> {
        for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser", "Disassembler"] {
            // SAFETY: these functions take and return nothing, and may be called again.
            unsafe {
                let function =
                    self.library.get::<unsafe extern "C" fn()>(format!("LLVMInitialize{back_end}{part}"));
                function.map_err(|_| format!("built without the {back_end} back end"))?();
            }
        }
        Ok(())
    }

    fn machine(&mut self, processor: &Processor, optimize: bool) -> Result<Ref, String> {
        let key = (processor.clone(), optimize);
        if let Some(&machine) = self.machines.get(&key) {
            return Ok(machine);
        }
        self.initialize(processor.back_end())?;
        let (triple, cpu) = (c_string(processor.triple())?, c_string(processor.cpu())?);
        let level = if optimize { CODEGEN_DEFAULT } else { CODEGEN_NONE };
        let mut target = null_mut();
        // SAFETY: the strings outlive the calls, and the target is used only once it is found.
        let machine = unsafe {
            self.checked(|message| {
                (self.api.LLVMGetTargetFromTriple)(triple.as_ptr(), &mut target, message)
            })?;
            let create = self.api.LLVMCreateTargetMachine;
            create(
                target,
                triple.as_ptr(),
                cpu.as_ptr(),
                c"".as_ptr(),
                level,
                RELOCATION_PIC,
                CODE_MODEL_DEFAULT,
            )
        };
        self.machines.insert(key, machine);
        Ok(machine)
    }

    fn data_layout(&self, machine: Ref) -> String {
        // SAFETY: machines are never freed; the layout and its text are ours to free.
        unsafe {
            let layout = (self.api.LLVMCreateTargetDataLayout)(machine);
            let text = take((self.api.LLVMCopyStringRepOfTargetData)(layout), self.api.LLVMDisposeMessage);
            (self.api.LLVMDisposeTargetData)(layout);
            text
        }
    }

    /// # Safety
    /// `context` must be live.
    unsafe fn parse(&self, context: Ref, text: &str) -> Result<Ref, String> {
        let mut module = null_mut();
        // SAFETY: the buffer is a copy, which the parser frees.
        unsafe {
            let copy = self.api.LLVMCreateMemoryBufferWithMemoryRangeCopy;
            let buffer = copy(text.as_ptr(), text.len(), c"kernel".as_ptr());
            self.checked(|message| (self.api.LLVMParseIRInContext)(context, buffer, &mut module, message))?;
            self.checked(|message| (self.api.LLVMVerifyModule)(module, VERIFIER_RETURNS_STATUS, message))?;
        }
        Ok(module)
    }

    /// # Safety
    /// `module` and `machine` must be live.
    unsafe fn optimize(&self, module: Ref, machine: Ref) -> Result<(), String> {
        // SAFETY: the options are freed after their last use, and the error by taking its message.
        unsafe {
            let options = (self.api.LLVMCreatePassBuilderOptions)();
            (self.api.LLVMPassBuilderOptionsSetSLPVectorization)(options, 1);
            let error = (self.api.LLVMRunPasses)(module, c"default<O2>".as_ptr(), machine, options);
            (self.api.LLVMDisposePassBuilderOptions)(options);
            if error.is_null() {
                return Ok(());
            }
            Err(take((self.api.LLVMGetErrorMessage)(error), self.api.LLVMDisposeErrorMessage))
        }
    }

    /// # Safety
    /// `module` and `machine` must be live.
    unsafe fn emit(&self, module: Ref, machine: Ref) -> Result<Vec<u8>, String> {
        let mut buffer = null_mut();
        // SAFETY: the buffer is read within its size, and before it is freed.
        unsafe {
            let emit = self.api.LLVMTargetMachineEmitToMemoryBuffer;
            self.checked(|message| emit(machine, module, OBJECT_FILE, message, &mut buffer))?;
            let (start, size) = ((self.api.LLVMGetBufferStart)(buffer), (self.api.LLVMGetBufferSize)(buffer));
            let object = std::slice::from_raw_parts(start, size).to_vec();
            (self.api.LLVMDisposeMemoryBuffer)(buffer);
            Ok(object)
        }
    }

    /// Makes a call that returns nonzero on failure.
    ///
    /// # Safety
    /// `call` must leave the message null, or set it to one that `LLVMDisposeMessage` frees.
    unsafe fn checked(&self, call: impl FnOnce(&mut Message) -> c_int) -> Result<(), String> {
        let mut message = null_mut();
        let status = call(&mut message);
        // SAFETY: the caller's promise.
        let message = unsafe { take(message, self.api.LLVMDisposeMessage) };
        if status == 0 { Ok(()) } else { Err(message) }
    }
}

pub(super) struct Disassembler<'a> {
    api: &'a Api,
    context: Ref,
}

impl Disassembler<'_> {
    /// The length and text of the instruction that `bytes` start with.
    pub fn decode(&self, bytes: &[u8], offset: u64) -> Option<(usize, String)> {
        let mut text = [0; 256];
        // SAFETY: both buffers come with their lengths, and contexts are never freed.
        let length = unsafe {
            let decode = self.api.LLVMDisasmInstruction;
            decode(self.context, bytes.as_ptr(), bytes.len() as u64, offset, text.as_mut_ptr(), text.len())
        };
        let text = CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy();
        (1..=bytes.len()).contains(&length).then(|| (length, text.trim().replace(['\t', '\n'], " ")))
    }
}

/// Having a lookup at all makes LLVM print an x86 jump's destination, not its distance.
extern "C" fn no_symbol(_: Ref, _: u64, kind: &mut u64, _: u64, name: &mut Text) -> Text {
    (*kind, *name) = (0, null());
    null()
}

/// Copies a string of LLVM's, and frees it.
///
/// # Safety
/// `message` must be null, or a C string that `free` frees.
unsafe fn take(message: Message, free: unsafe extern "C" fn(Message)) -> String {
    if message.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().trim_end().to_owned();
        free(message);
        text
    }
}

fn c_string(text: &str) -> Result<CString, String> {
    CString::new(text).map_err(|error| error.to_string())
}

fn too_old() -> String {
    format!("not LLVM {OLDEST_VERSION} or later")
}
