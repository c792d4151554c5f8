; Doubles an element on line 7 of `double.txt`, and stores it on line 8. CONVENTION and SPACE vary by target.
define CONVENTION void @double(ptr SPACE %values, i32 %index) !dbg !3 {
  %address = getelementptr float, ptr SPACE %values, i32 %index
  %value = load float, ptr SPACE %address
  %doubled = fadd float %value, %value, !dbg !DILocation(line: 7, scope: !3)
  store float %doubled, ptr SPACE %address, !dbg !DILocation(line: 8, scope: !3)
  ret void
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "double.txt", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "double", file: !1, line: 5, type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition, unit: !0)
